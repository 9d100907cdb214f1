# Luo et al. (2024), Table 2: DBPedia, 9, 70 and 219 classes. model.extractor chooses the table's other rows.
extends: text/tweets-lstm
steps: 28200  # 15 epochs
tasks_per_step: 128
data: {type: dbpedia}
model: {length: 160}
curriculum: {labels: {loss_weight: 3}}
evaluation: {every: 1880}
