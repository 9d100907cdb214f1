# 5-way 1-shot intents, on the first class split of Dopierre et al. (2021).
extends: text/clinc150
data: {type: banking77}
