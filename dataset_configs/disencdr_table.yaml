# The DisenCDR paper's split of Amazon 2014, for warm users (Cao et al., SIGIR 2022), for `cdr benchmark`: our models beside the published figures.
objective: ranking
models: [CrossRank, PTUPCDR, LinearBridge, EMCDR, CMF]
control: False
tasks:
  - name: Sport
    config_files: disencdr_sport.yaml
    published:
      source: &source >-
        the figures that arXiv 2409.15568 reprints, by way of a third party's notes.
        They are not checked against the papers' own tables.
      LightGCN: {ndcg@10: 0.0694}
      DisenCDR: {ndcg@10: 0.0946}
      UniCDR: {ndcg@10: 0.1098}
      CDIMF: {ndcg@10: 0.1712}
  - name: Cloth
    config_files: disencdr_cloth.yaml
    published:
      source: *source
      LightGCN: {ndcg@10: 0.0729}
      DisenCDR: {ndcg@10: 0.0903}
      UniCDR: {ndcg@10: 0.1120}
      CDIMF: {ndcg@10: 0.1511}
  - name: Electronic
    config_files: disencdr_electronic.yaml
    published:
      source: *source
      LightGCN: {ndcg@10: 0.1028}
      DisenCDR: {ndcg@10: 0.1451}
      UniCDR: {ndcg@10: 0.1383}
      CDIMF: {ndcg@10: 0.1465}
  - name: Phone
    config_files: disencdr_phone.yaml
    published:
      source: *source
      LightGCN: {ndcg@10: 0.1272}
      DisenCDR: {ndcg@10: 0.1613}
      UniCDR: {ndcg@10: 0.1377}
      CDIMF: {ndcg@10: 0.1830}
