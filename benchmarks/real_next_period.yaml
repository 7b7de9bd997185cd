# Top-10 lists for the last tenth of the target's rows, on the real logs of docs/results.md.
objective: ranking
split_by: time
test_ratio: 0.3
tasks:
  - {name: Food to kitchen, source_domain: food, target_domain: kitchen}
  - {name: Kitchen to food, source_domain: kitchen, target_domain: food}
  - {name: Toys to toys, source_domain: toys_a, target_domain: toys_b}
models: [CrossRank, PTUPCDR, LinearBridge, EMCDR, CMF]
seeds: [2020, 900, 1000]
