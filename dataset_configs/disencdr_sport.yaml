# The DisenCDR paper's split of Amazon 2014, for warm users (Cao et al., SIGIR 2022): cloth to sport.
source_domain: disencdr_cloth
target_domain: disencdr_sport
objective: ranking
test_file: disencdr_sport.test.csv
eval_args: {mode: uni999}
average_over: row
metrics: [Hit, NDCG, MRR]

downloads:
  disencdr_sport:
    url: https://raw.githubusercontent.com/cjx96/DisenCDR/HEAD/dataset/sport_cloth/train.txt
    test: https://raw.githubusercontent.com/cjx96/DisenCDR/HEAD/dataset/sport_cloth/test.txt
  disencdr_cloth:
    url: https://raw.githubusercontent.com/cjx96/DisenCDR/HEAD/dataset/cloth_sport/train.txt
    test: https://raw.githubusercontent.com/cjx96/DisenCDR/HEAD/dataset/cloth_sport/test.txt
