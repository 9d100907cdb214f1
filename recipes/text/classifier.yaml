# An ordinary classifier of the classes in your table, with no episodes. Its run predicts directly.
steps: 300
tasks_per_step: 32
data: {type: labelled_text}
model: {type: encoder, name: sentence-transformers/all-MiniLM-L6-v2, layers: 1, hidden: 0}
learner: {type: direct}
optimizer: {type: adamw, lr: 0.001, schedule: linear, warmup: 20}
evaluation: {every: 50}
