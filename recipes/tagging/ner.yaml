# Luo et al. (2024), Table 4: named entities first, then segmentation.
#     stepladder train tagging/ner data.path=conll2003 --out runs/ner
#     stepladder train tagging/essays start_from=runs/ner --out runs/essays
extends: tagging/essays
steps: 17500  # 5 epochs
data: {type: conll, train: train.txt, val: valid.txt, test: test.txt}
curriculum: {labels: {loss_weight: 2}}
evaluation: {every: 3500}
