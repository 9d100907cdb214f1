# The works that a protocol cites, and the components that each is cited for.
finn2017:
  of: [learner/maml, learner/fomaml, data/sine]
  authors: [Chelsea Finn, Pieter Abbeel, Sergey Levine]
  title: Model-Agnostic Meta-Learning for Fast Adaptation of Deep Networks
  venue: ICML
  year: 2017
snell2017:
  of: [learner/protonet]
  authors: [Jake Snell, Kevin Swersky, Richard Zemel]
  title: Prototypical Networks for Few-shot Learning
  venue: NeurIPS
  year: 2017
li2017:
  of: [learner/meta_sgd]
  authors: [Zhenguo Li, Fengwei Zhou, Fei Chen, Hang Li]
  title: "Meta-SGD: Learning to Learn Quickly for Few-Shot Learning"
  venue: arXiv 1707.09835
  year: 2017
nichol2018:
  of: [learner/reptile]
  authors: [Alex Nichol, Joshua Achiam, John Schulman]
  title: On First-Order Meta-Learning Algorithms
  venue: arXiv 1803.02999
  year: 2018
antoniou2019:
  of: [learner/maml_plus_plus]
  authors: [Antreas Antoniou, Harrison Edwards, Amos Storkey]
  title: How to Train Your MAML
  venue: ICLR
  year: 2019
bertinetto2019:
  of: [learner/ridge, data/cifar_fs]
  authors: [Luca Bertinetto, João F. Henriques, Philip H. S. Torr, Andrea Vedaldi]
  title: Meta-Learning with Differentiable Closed-Form Solvers
  venue: ICLR
  year: 2019
raghu2020:
  of: [learner/anil]
  authors: [Aniruddh Raghu, Maithra Raghu, Samy Bengio, Oriol Vinyals]
  title: Rapid Learning or Feature Reuse? Towards Understanding the Effectiveness of MAML
  venue: ICLR
  year: 2020
triantafillou2020:
  of: [learner/proto_maml]
  authors: [Eleni Triantafillou, Tyler Zhu, Vincent Dumoulin, Pascal Lamblin, Utku Evci, Kelvin Xu, Ross Goroshin,
    Carles Gelada, Kevin Swersky, Pierre-Antoine Manzagol, Hugo Larochelle]
  title: "Meta-Dataset: A Dataset of Datasets for Learning to Learn from Few Examples"
  venue: ICLR
  year: 2020
lake2015:
  of: [data/omniglot]
  authors: [Brenden M. Lake, Ruslan Salakhutdinov, Joshua B. Tenenbaum]
  title: Human-Level Concept Learning through Probabilistic Program Induction
  venue: Science 350(6266)
  year: 2015
vinyals2016:
  of: [data/mini_imagenet, model/conv4]
  authors: [Oriol Vinyals, Charles Blundell, Timothy Lillicrap, Koray Kavukcuoglu, Daan Wierstra]
  title: Matching Networks for One Shot Learning
  venue: NeurIPS
  year: 2016
ravi2017:
  of: [data/mini_imagenet]
  authors: [Sachin Ravi, Hugo Larochelle]
  title: Optimization as a Model for Few-Shot Learning
  venue: ICLR
  year: 2017
larson2019:
  of: [data/clinc150]
  authors: [Stefan Larson, Anish Mahendran, Joseph J. Peper, Christopher Clarke, Andrew Lee, Parker Hill,
    Jonathan K. Kummerfeld, Kevin Leach, Michael A. Laurenzano, Lingjia Tang, Jason Mars]
  title: An Evaluation Dataset for Intent Classification and Out-of-Scope Prediction
  venue: EMNLP
  year: 2019
casanueva2020:
  of: [data/banking77, data/banking77_all]
  authors: [Iñigo Casanueva, Tadas Temčinas, Daniela Gerz, Matthew Henderson, Ivan Vulić]
  title: Efficient Intent Detection with Dual Sentence Encoders
  venue: Workshop on NLP for Conversational AI
  year: 2020
oreshkin2018:
  of: [model/resnet12]
  authors: [Boris N. Oreshkin, Pau Rodríguez, Alexandre Lacoste]
  title: "TADAM: Task Dependent Adaptive Metric for Improved Few-Shot Learning"
  venue: NeurIPS
  year: 2018
gu2018:
  of: [model/ulr_transformer]
  authors: [Jiatao Gu, Yong Wang, Yun Chen, Kyunghyun Cho, Victor O. K. Li]
  title: Meta-Learning for Low-Resource Neural Machine Translation
  venue: EMNLP
  year: 2018
stergiadis2021:
  of: [difficulty/support_size]
  authors: [Emmanouil Stergiadis, Priyanka Agrawal, Oliver Squire]
  title: Curriculum Meta-Learning for Few-shot Classification
  venue: arXiv 2112.02913
  year: 2021
luo2024:
  of: [difficulty/label_granularity, difficulty/objectives]
  authors: [Yunfei Luo, Yuyang Liu, Rukai Cai, Tauhidur Rahman]
  title: "Start Simple: Progressive Difficulty Multitask Learning"
  venue: NAACL Student Research Workshop
  year: 2024
wang2023:
  of: [difficulty/resolution]
  authors: [Yulin Wang, Yang Yue, Rui Lu, Tianjiao Liu, Zhao Zhong, Shiji Song, Gao Huang]
  title: "EfficientTrain: Exploring Generalized Curriculum Learning for Training Visual Backbones"
  venue: ICCV
  year: 2023
tan2021:
  of: [difficulty/augmentation]
  authors: [Mingxing Tan, Quoc V. Le]
  title: "EfficientNetV2: Smaller Models and Faster Training"
  venue: ICML
  year: 2021
kumar2010:
  of: [difficulty/own_loss]
  authors: [M. Pawan Kumar, Benjamin Packer, Daphne Koller]
  title: Self-Paced Learning for Latent Variable Models
  venue: NeurIPS
  year: 2010
platanios2019:
  of: [pacing/competence]
  authors: [Emmanouil Antonios Platanios, Otilia Stretcu, Graham Neubig, Barnabás Póczos, Tom M. Mitchell]
  title: Competence-based Curriculum Learning for Neural Machine Translation
  venue: NAACL
  year: 2019
arnold2021:
  of: [weighting/uniform_difficulty]
  authors: [Sébastien M. R. Arnold, Guneet S. Dhillon, Avinash Ravichandran, Stefano Soatto]
  title: Uniform Sampling over Episode Difficulty
  venue: NeurIPS
  year: 2021
li2019:
  of: [learner/local_matching]
  authors: [Wenbin Li, Lei Wang, Jinglin Xu, Jing Huo, Yang Gao, Jiebo Luo]
  title: Revisiting Local Descriptor based Image-to-Class Measure for Few-shot Learning
  venue: CVPR
  year: 2019
jordan2024:
  of: [optimizer/muon]
  authors: [Keller Jordan, Yuchen Jin, Vlado Boza, Jiacheng You, Franz Cesista, Laker Newhouse, Jeremy Bernstein]
  title: "Muon: An optimizer for hidden layers in neural networks"
  venue: kellerjordan.github.io/posts/muon
  year: 2024
