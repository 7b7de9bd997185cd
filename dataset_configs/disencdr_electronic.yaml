# The DisenCDR paper's split of Amazon 2014, for warm users (Cao et al., SIGIR 2022): phone to electronic.
source_domain: disencdr_phone
target_domain: disencdr_electronic
objective: ranking
test_file: disencdr_electronic.test.csv
eval_args: {mode: uni999}
average_over: row
metrics: [Hit, NDCG, MRR]

downloads:
  disencdr_electronic:
    url: https://raw.githubusercontent.com/cjx96/DisenCDR/HEAD/dataset/electronic_phone/train.txt
    test: https://raw.githubusercontent.com/cjx96/DisenCDR/HEAD/dataset/electronic_phone/test.txt
  disencdr_phone:
    url: https://raw.githubusercontent.com/cjx96/DisenCDR/HEAD/dataset/phone_electronic/train.txt
    test: https://raw.githubusercontent.com/cjx96/DisenCDR/HEAD/dataset/phone_electronic/test.txt
