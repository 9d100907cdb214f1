# Named entities of WNUT 2017, as a first stage for tagging/essays-small.
extends: tagging/essays-small
steps: 320  # 3 epochs
tasks_per_step: 32
data: {type: conll, folder: wnut17, train: wnut17train.conll, val: emerging.dev.conll, test: emerging.test.annotated}
curriculum: {labels: {loss_weight: 2}}
evaluation: {every: 160}
