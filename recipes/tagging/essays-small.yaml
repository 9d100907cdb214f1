# Unit segmentation for a CPU: the top two layers of a small encoder, in windows.
extends: tagging/essays
steps: 280  # one epoch of 1,100 essays
model: {name: sentence-transformers/all-MiniLM-L6-v2, length: 256, layers: 2, hidden: 256}
optimizer: {type: adamw, lr: 0.001, schedule: linear, warmup: 20, clip: 1}
evaluation: {every: 140}
