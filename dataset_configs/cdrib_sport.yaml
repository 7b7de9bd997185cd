# The CDRIB paper's split of Amazon 2014, for cold users (Cao et al., ICDE 2022): cloth to sport.
source_domain: cdrib_cloth
target_domain: cdrib_sport
objective: ranking
valid_file: cdrib_sport.valid.csv
test_file: cdrib_sport.test.csv
eval_args: {mode: uni999}
average_over: row
metrics: [Hit, NDCG, MRR]

downloads:
  cdrib_sport:
    url: https://raw.githubusercontent.com/cjx96/CDRIB/bd98945/dataset/sport_cloth/train.txt
    valid: https://raw.githubusercontent.com/cjx96/CDRIB/bd98945/dataset/sport_cloth/valid.txt
    test: https://raw.githubusercontent.com/cjx96/CDRIB/bd98945/dataset/sport_cloth/test.txt
    shared_below: 9828
  cdrib_cloth:
    url: https://raw.githubusercontent.com/cjx96/CDRIB/bd98945/dataset/cloth_sport/train.txt
    valid: https://raw.githubusercontent.com/cjx96/CDRIB/bd98945/dataset/cloth_sport/valid.txt
    test: https://raw.githubusercontent.com/cjx96/CDRIB/bd98945/dataset/cloth_sport/test.txt
    shared_below: 9828
