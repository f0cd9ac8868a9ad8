spec_version: 1
name: IndicatorsEnv
version: 4.0.0
description: >
  Three NSE stocks of one sector are shown with their indicators. The agent backs one to lead or
  lag the three, or passes, and is paid for the difference. A seed fixes each episode.
type: space
runtime: fastapi
app: app.indicators_env.server:create_app
port: 7860

tasks:
  - {id: short_term_direction, term: short, difficulty: easy, episode_steps: 5, step_spacing_days: 1}
  - {id: medium_term_direction, term: medium, difficulty: medium, episode_steps: 10, step_spacing_days: 5}
  - {id: long_term_conviction, term: long, difficulty: hard, episode_steps: 15, step_spacing_days: 20}

# GET /schema describes the action, the observation and the state.
endpoints:
  reset: POST /reset
  step: POST /step
  state: GET /state
  tasks: GET /tasks
  grader: POST /grader
  baseline: GET /baseline
  health: GET /health
  websocket: WS /ws

validation:
  reward:
    range: [-1.5, 1.5]
    floor_margin: 0.1
  resources:
    cpu: 1.0
    memory_mb: 1024
    disk_mb: 2048
    episode_timeout_s: 60.0
  capabilities:
    verifier:
      kind: reward_channel
  types:
    tags: [finance, technical-analysis, market-neutral]
