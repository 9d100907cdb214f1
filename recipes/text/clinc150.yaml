# 5-way 1-shot intents, on the first class split of Dopierre et al. (2021).
extends: text/table
data: {type: clinc150}
episode: {oversample: false, fit: false}
evaluation: {episodes: 2000, val_episodes: 1000}
