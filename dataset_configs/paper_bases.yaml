# The PTUPCDR paper's experiment across base models, for `cdr benchmark`.
tasks:
  - {name: Task 1, config_files: task1.yaml}
  - {name: Task 2, config_files: task2.yaml}
  - {name: Task 3, config_files: task3.yaml}
models: [PTUPCDR, EMCDR, CMF, TGT]
base_models: [MF, GMF, DNN]
test_ratios: [0.2]
seeds: [2020, 900, 1000, 10, 500]
