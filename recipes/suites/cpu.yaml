seeds: 1
against: [baseline]
comparisons:
  tweets-fcnn: {recipe: text/tweets-lstm, overrides: {steps: 1740, model.extractor: fcnn}}
  tweets-cnn: {recipe: text/tweets-lstm, overrides: {steps: 1740, model.extractor: cnn}}
  tweets-lstm: {recipe: text/tweets-lstm, overrides: {steps: 5220}}
  tweets-deep-cnn: {recipe: text/tweets-lstm, overrides: {steps: 1160, model.extractor: deep_cnn}}
  tweets-best: {recipe: text/tweets-best, seeds: 3}
  amazon-lstm: {recipe: text/amazon-lstm, overrides: {steps: 800, evaluation.every: 100}}
  essays: {recipe: tagging/essays-small}
  syllogisms: {recipe: reasoning/syllogisms}
  translation:
    recipe: translation/meta-nmt
    overrides: {steps: 1600, optimizer.lr: 0.005, evaluation: {every: 1600, episodes: 10}}
    against: [baseline, multi-nmt, target-alone, fewer-sources]
