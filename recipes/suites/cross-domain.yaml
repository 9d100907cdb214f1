# Each recipe against its baseline at equal compute, on its own test set and on another domain's.
seeds: 3
against: [equal-compute]
comparisons:
  omniglot-hiragana:
    recipe: cross-domain/omniglot-hiragana
    overrides: {steps: 500, evaluation: {every: 500, val_episodes: 100}}
  mini-imagenet-signs: {recipe: cross-domain/mini-imagenet-signs}
  clinc150-banking77: {recipe: cross-domain/clinc150-banking77}
  banking77-clinc150: {recipe: cross-domain/banking77-clinc150}
  english-xsid: {recipe: cross-domain/english-xsid}
