# Stergiadis et al. (2021), Table 1: miniImageNet, 5-way 5-shot.
extends: vision/mini-imagenet-1shot
episode: {shots: 5, queries: 5}
variants:  # Figure 1's sweep over M, and Figure 3's inner rate
  m2: {curriculum.support.difficulty.multiplier: 2}
  m3: {curriculum.support.difficulty.multiplier: 3}
  m7: {curriculum.support.difficulty.multiplier: 7}
  m10: {curriculum.support.difficulty.multiplier: 10}
  fixed-inner-rate: {curriculum.support.difficulty.inner_lr: fixed}
