# The same prompts on the 790 inference items of NeuBAROCO.
extends: reasoning/syllogisms
data: {type: neubaroco}
