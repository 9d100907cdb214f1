# Gu et al. (2018) on Tatoeba and Anki, sized for two cores. Pacing by resource level is our extension.
steps: 9000
tasks_per_step: 1
data:
  type: parallel
  corpora:
    - languages: [bul, ces, dan, ell, est, fin, hun, ita, lav, lit, nld, pol, por, rus, slk, slv, spa, swe, tur]
      source: tatoeba/{}-eng.{}
      english: tatoeba/{}-eng.eng
    - languages: [deu, fra, kor, ron]
      table: anki/{}.txt
      english_column: 1
  targets: [ron, lav, fin, tur, kor]
  token_limits: {lav: 4000}
  # The files' own sizes mostly reflect how they were cut.
  sizes: {
    deu: 32000, fra: 32000, spa: 15000, ita: 15000, rus: 15000, por: 12000,
    nld: 8000, pol: 8000, ces: 8000, swe: 8000, hun: 8000, dan: 8000,
    ell: 4000, bul: 4000, lit: 2000, est: 1000, slk: 800, slv: 600}
episode: {shots: 100, queries: 650}
model: {type: ulr_transformer, width: 128, inner: 384, dropout: 0}
learner:
  type: fomaml
  inner_lr: 0.0003
  inner_steps: 1
  <<: &fine-tuning
    adapt_only: [increment, encoder]
    inner_optimizer: adam
    test_inner_lr: 0.004
    test_steps: 120
    fine_tuning: {batch: 64, every: 30}
optimizer: {type: adamw, lr: 0.004, weight_decay: 0.05, betas: [0.9, 0.98], schedule: linear, warmup: 100, clip: 1}
curriculum:
  resources:
    difficulty: {type: resource_level, count: 3}
    pacing: {type: stages}
evaluation: {every: 4500, episodes: all, val_episodes: 2}
variants:
  baseline: {curriculum: null}  # MetaNMT as published: languages are drawn uniformly
  temperature: {curriculum: null, data.temperature: 3}
  multi-nmt:
    curriculum: null
    learner: {type: multitask, <<: *fine-tuning}
  target-alone:
    steps: 0
    curriculum: null
    learner: {adapt_only: "*", test_inner_lr: 0.002, test_steps: 450, fine_tuning: {every: 75}}
  fewer-sources: {curriculum: null, data.sources: [deu, fra, spa, ita]}
  emb: {learner.adapt_only: increment}
  all: {learner: {adapt_only: "*", test_inner_lr: 0.001}}
  proximal: {learner: {inner_steps: 3, proximal: 0.1}}
