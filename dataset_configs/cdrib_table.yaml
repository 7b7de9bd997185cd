# The CDRIB paper's split of Amazon 2014, for cold users (Cao et al., ICDE 2022), for `cdr benchmark`: our models beside the published figures.
objective: ranking
models: [CrossRank, PTUPCDR, LinearBridge, EMCDR, CMF]
control: False
tasks:
  - name: Sport
    config_files: cdrib_sport.yaml
    published:
      source: &source >-
        the figures that arXiv 2409.15568 reprints, by way of a third party's notes.
        They are not checked against the papers' own tables.
      CDRIB: {ndcg@10: 0.0622}
      UniCDR: {ndcg@10: 0.0704}
      CDIMF: {ndcg@10: 0.0951}
  - name: Cloth
    config_files: cdrib_cloth.yaml
    published:
      source: *source
      CDRIB: {ndcg@10: 0.0681}
      UniCDR: {ndcg@10: 0.0752}
      CDIMF: {ndcg@10: 0.0945}
  - name: Game
    config_files: cdrib_game.yaml
    published:
      source: *source
      CDRIB: {ndcg@10: 0.0458}
      UniCDR: {ndcg@10: 0.0463}
      CDIMF: {ndcg@10: 0.0453}
  - name: Video
    config_files: cdrib_video.yaml
    published:
      source: *source
      CDRIB: {ndcg@10: 0.0649}
      UniCDR: {ndcg@10: 0.0589}
      CDIMF: {ndcg@10: 0.0436}
