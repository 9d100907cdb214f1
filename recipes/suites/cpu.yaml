# About six hours for two cores, on the data sets of docs/data.md. Budgets are cut to fit.
seeds: 1
against: [baseline]
comparisons:
  omniglot-ffn: {recipe: vision/omniglot-ffn, seeds: 5}
  omniglot-ways:
    recipe: vision/omniglot-cnn-best
    overrides: {steps: 1000, evaluation: {every: 250, val_episodes: 500}, hardware.compile: true}
    seeds: 5
    against: [baseline, equal-examples, reversed, easiest]
  omniglot-cnn: {recipe: vision/omniglot-cnn, overrides: {steps: 1500, evaluation.every: 100}, seeds: 2}
  mini-imagenet-1shot:  # with so few tasks a step, the recipe's rates learn much more slowly
    recipe: vision/mini-imagenet-1shot
    overrides: {steps: 3000, tasks_per_step: 4, learner.inner_lr: 0.03, optimizer.lr: 0.0005}
  tweets-fcnn: {recipe: text/tweets-lstm, overrides: {steps: 1740, model.extractor: fcnn}}
  tweets-cnn: {recipe: text/tweets-lstm, overrides: {steps: 1740, model.extractor: cnn}}
  tweets-lstm: {recipe: text/tweets-lstm, overrides: {steps: 5220}}
  tweets-deep-cnn: {recipe: text/tweets-lstm, overrides: {steps: 580, evaluation.every: 290, model.extractor: deep_cnn}}
  tweets-best: {recipe: text/tweets-best, seeds: 3}
  amazon-lstm: {recipe: text/amazon-lstm, overrides: {steps: 800, evaluation.every: 100}, seeds: 5}
  essays: {recipe: tagging/essays-small}
  syllogisms: {recipe: reasoning/syllogisms}
  translation:
    recipe: translation/meta-nmt
    overrides: {steps: 1200, optimizer.lr: 0.005, evaluation: {every: 1200, episodes: 5}}
    against: [baseline, multi-nmt, target-alone, fewer-sources]
  meta-nmt:  # MetaNMT as published, against joint training at equal compute
    recipe: translation/meta-nmt
    overrides:
      steps: 1000
      data.beams: 1
      learner: &quick {test_steps: 60, fine_tuning: {every: 60}}
      optimizer: {type: muon, lr: 0.006, weight_decay: 0.05, betas: [0.9, 0.98], schedule: linear, warmup: 50, clip: 1}
      curriculum: null
      evaluation: {every: 2000, episodes: 5}
      variants.multi-nmt.learner: *quick
    seeds: 3
    against: [multi-nmt@1]
