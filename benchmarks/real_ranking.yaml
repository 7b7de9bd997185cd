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
  - CrossRank
  - PTUPCDR
  - LinearBridge
  - EMCDR
  - SSCDR
  - DCDCSR
  - CMF
  # RecBole's own, at their defaults, where they fit in memory.
  - {model: ItemKNN, tasks: [Douban, Amazon]}
  - {model: EASE, tasks: [Douban, Amazon]}
seeds: [2020]
