# Luo et al. (2024), Table 2: unit segmentation of argumentative essays, at 3, 7 and 15 labels.
extends: text/tweets-lstm
steps: 15600  # 5 epochs
tasks_per_step: 4
data: {type: feedback_prize}
model: {type: encoder, name: allenai/longformer-base-4096, length: 1024}
curriculum: {labels: {loss_weight: 3}}
evaluation: {every: 3120}
