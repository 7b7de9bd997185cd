# Every family of models on the two published splits, for `cdr benchmark`. It takes hours on a CPU;
# --tasks=cdrib_game.yaml runs one target.
objective: ranking
tasks:
  - cdrib_sport.yaml
  - cdrib_cloth.yaml
  - cdrib_game.yaml
  - cdrib_video.yaml
  - disencdr_sport.yaml
  - disencdr_cloth.yaml
  - disencdr_electronic.yaml
  - disencdr_phone.yaml
models:
  - CrossRank
  - PTUPCDR
  - {model: ALS, embedding_size: [64, 256], confidence: [5, 15, 45]}
  - CoNet
  - DTCDR
  - BiTGCF
  - CLFM
  - DeepAPF
  - NATR
  - CDRIB
  - UniCDR
control: False
