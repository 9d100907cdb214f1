# The papers' tables at their full budgets, for a GPU.
seeds: 3
against: [baseline]
comparisons:
  # Stergiadis et al. (2021): Table 1, Figure 1's sweep over M, and the inner rate.
  omniglot-ffn: {recipe: vision/omniglot-ffn, seeds: 5}
  omniglot-ffn-rows:
    recipe: vision/omniglot-ffn
    against: &rows [baseline, equal-examples, static-queries, large-support-static-queries, large-support-adaptive-queries]
  omniglot-cnn: {recipe: vision/omniglot-cnn, against: *rows}
  mini-imagenet-1shot: {recipe: vision/mini-imagenet-1shot, against: *rows}
  mini-imagenet-5shot: {recipe: vision/mini-imagenet-5shot, against: *rows}
  multiplier:
    recipe: vision/mini-imagenet-5shot
    against: [baseline, m2, m3, m7, m10, fixed-inner-rate]
  # Luo et al. (2024): Tables 2, 3 and 5.
  tweets-fcnn: {recipe: text/tweets-lstm, overrides: {model.extractor: fcnn}}
  tweets-cnn: {recipe: text/tweets-lstm, overrides: {model.extractor: cnn}}
  tweets-lstm: {recipe: text/tweets-lstm, against: [baseline, same-total-weight]}
  tweets-deep-cnn: {recipe: text/tweets-lstm, overrides: {model.extractor: deep_cnn}}
  tweets-deep-lstm: {recipe: text/tweets-lstm, overrides: {model.extractor: deep_lstm}}
  amazon-fcnn: {recipe: text/amazon-lstm, overrides: {model.extractor: fcnn}}
  amazon-cnn: {recipe: text/amazon-lstm, overrides: {model.extractor: cnn}}
  amazon-lstm: {recipe: text/amazon-lstm, against: [baseline, same-total-weight]}
  dbpedia-fcnn: {recipe: text/dbpedia-lstm, overrides: {model.extractor: fcnn}}
  dbpedia-cnn: {recipe: text/dbpedia-lstm, overrides: {model.extractor: cnn}}
  dbpedia-lstm: {recipe: text/dbpedia-lstm, against: [baseline, same-total-weight]}
  essays: {recipe: tagging/essays}
  syllogisms: {recipe: reasoning/syllogisms, seeds: 1}  # a local model decodes greedily
  # Gu et al. (2018).
  translation: {recipe: translation/meta-nmt-paper, against: [baseline, multi-nmt, target-alone, fewer-sources]}
