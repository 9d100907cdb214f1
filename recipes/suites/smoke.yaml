# Offline, in about three minutes. It shows the machinery on made-up data, and settles nothing.
seeds: 2
against: [baseline]
comparisons:
  support-size:
    recipe: vision/glyphs
    overrides: {steps: 200}
    grid: {optimizer.lr: [0.003, 0.01]}
  label-granularity:
    recipe: vision/glyphs
    overrides:
      steps: 200
      curriculum:
        support: null
        labels:
          difficulty: {type: label_granularity, rungs: [coarse, unrelated, any]}
          pacing: {type: plateau, window: 10, patience: 2}
  cross-domain:  # trained on letters, and tested on shapes too
    recipe: vision/glyphs
    overrides:
      steps: 100
      evaluation.episodes: 200
      evaluation.also:
        shapes: {data: {type: folder, path: $TOYS/shapes, split: [0, 0, 6]}}
        5-shot: {episode.shots: 5}
  label-levels:
    recipe: text/tweets-best
    overrides:
      steps: 60
      data: {type: labelled_text, path: $TOYS/things.csv, label: [kind, label]}
      optimizer.warmup: 5
  few-shot-text:
    recipe: text/table
    overrides: {steps: 60, data.path: $TOYS/things.csv, model.name: $TOYS/encoder, optimizer.lr: 0.01}
  tagging:
    recipe: tagging/ner-small
    overrides:
      steps: 60
      data: {path: $TOYS, train: train.txt, val: null, test: null}
      model: {name: $TOYS/encoder, layers: null}
      optimizer.lr: 0.005
  translation:
    recipe: translation/meta-nmt
    overrides:
      steps: 150
      data:
        path: $TOYS
        corpora: [{languages: [aa, bb, cc, xx, yy], table: "{}.tsv", english_column: 2}]
        targets: [xx, yy]
        token_limits: null
        sizes: null
        tokens: 300
        subsets: 2
        dev_size: 20
        test_size: 50
      episode: {shots: 30, queries: 150}
      model.vectors.files: $TOYS/{}.vec
      model: {width: 32, layers: 1, inner: 32, heads: 2, subwords: 400, nearest: 4}
      learner: {test_steps: 4, fine_tuning: {batch: 16, every: 2}}
      optimizer: {lr: 0.02, warmup: 5}
