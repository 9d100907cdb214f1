# 5-way 1-shot intents, on the first class split of Dopierre et al. (2021).
# With 25 training classes, a projection alone did better on validation than any layer of the encoder.
extends: text/clinc150
steps: 100
tasks_per_step: 4
data: {type: banking77}
model: {layers: 0}
optimizer: {average: 0}
evaluation: {every: 20, episodes: 2000, val_episodes: 2000}
