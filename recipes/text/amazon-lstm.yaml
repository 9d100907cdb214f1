# Luo et al. (2024), Table 2: Amazon reviews, 6, 50 and 147 classes. model.extractor chooses the table's other rows.
extends: text/tweets-lstm
steps: 15000  # 30 epochs
data: {type: amazon_reviews}
model: {length: 96}
curriculum: {labels: {loss_weight: 3}}
evaluation: {every: 500}
