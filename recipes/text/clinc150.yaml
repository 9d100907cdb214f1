# 5-way 1-shot intents, on the first class split of Dopierre et al. (2021). The encoder's top two layers learn.
steps: 160
tasks_per_step: 1
data: {type: clinc150}
episode: {ways: 5, shots: 1, queries: 5}
model: {type: encoder, name: sentence-transformers/all-MiniLM-L6-v2, layers: 2}
learner: {type: protonet, cosine: true}
optimizer: {type: adam, lr: 0.0003, schedule: cosine, warmup: 5, average: 0.99}
curriculum:
  ways:
    difficulty: {type: ways, counts: [10, 25]}
    pacing: {type: stages, final_share: 0.8}
evaluation: {every: 80, at_start: true, episodes: 1000}
