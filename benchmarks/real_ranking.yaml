# Top-10 lists on the five real tasks of docs/results.md.
objective: ranking
split_by: user
tasks:
  - {name: Epinions 03 to 05, source_domain: epinions_03, target_domain: epinions_05}
  - {name: Epinions 04 to 03, source_domain: epinions_04, target_domain: epinions_03}
  - {name: Epinions 04 to 05, source_domain: epinions_04, target_domain: epinions_05}
  - {name: Douban, source_domain: douban_book, target_domain: douban_music}
  - {name: Amazon, source_domain: amazon_books, target_domain: amazon_movies}
models:
  - {model: CrossRank, seeds: [2020]}
  - PTUPCDR
  - LinearBridge
  - EMCDR
  - SSCDR
  - DCDCSR
  - CMF
  # RecBole's own models: one seed, capped epochs, and only where one core fits them in minutes.
  - {model: BPR, seeds: [2020], epochs: 20, eval_step: 2, stopping_step: 2, learning_rate: 0.01, train_batch_size: 8192}
  - {model: LightGCN, seeds: [2020], epochs: 20, eval_step: 2, stopping_step: 2, learning_rate: 0.01, train_batch_size: 8192,
     tasks: [Douban, Amazon]}
  - {model: ItemKNN, seeds: [2020], tasks: [Douban, Amazon]}
  - {model: EASE, seeds: [2020], tasks: [Douban, Amazon]}
seeds: [2020, 900, 1000]
