# The Epinions lists again, from files converted with --time_column=none.
objective: ranking
data_path: untimed_data
tasks:
  - {name: Epinions 03 to 05, source_domain: epinions_03, target_domain: epinions_05}
  - {name: Epinions 04 to 03, source_domain: epinions_04, target_domain: epinions_03}
  - {name: Epinions 04 to 05, source_domain: epinions_04, target_domain: epinions_05}
models: [PTUPCDR, EMCDR, CMF]
control: False
seeds: [2020, 900, 1000]
