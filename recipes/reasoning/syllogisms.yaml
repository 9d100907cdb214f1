# Luo et al. (2024), Table 5: progressive chain of thought. The paper asks GPT-3.5; for that, set
#     model={type: endpoint, url: https://api.openai.com/v1, name: gpt-3.5-turbo}
steps: 0
data: {type: syllogisms}
model: {type: language_model, name: HuggingFaceTB/SmolLM2-360M-Instruct}
learner: {type: direct}
curriculum:
  sections:
    difficulty: {type: objectives}
    pacing: {type: uniform}
    joint: true
evaluation: {episodes: all}
variants:
  baseline: {curriculum: null}
  no-summary: {curriculum.sections.pacing: {type: constant, mix: [0, 1, 1]}}
