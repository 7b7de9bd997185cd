# Cold against warm. TGT's warm start is the one from nothing.
tasks:
  - {name: Epinions 03 to 05, source_domain: epinions_03, target_domain: epinions_05}
  - {name: Epinions 04 to 03, source_domain: epinions_04, target_domain: epinions_03}
  - {name: Epinions 04 to 05, source_domain: epinions_04, target_domain: epinions_05}
  - {name: Douban, source_domain: douban_book, target_domain: douban_music}
  - {name: Amazon, source_domain: amazon_books, target_domain: amazon_movies}
models: [PTUPCDR, TGT]
split_by: user
control: False
warm_start: True
