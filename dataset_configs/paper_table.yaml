# The main table of the PTUPCDR paper, for `cdr benchmark`. Add --recipe=paper for the published procedure.
tasks:
  - {name: Task 1, config_files: task1.yaml}
  - {name: Task 2, config_files: task2.yaml}
  - {name: Task 3, config_files: task3.yaml}
models: [PTUPCDR, EMCDR, SSCDR, DCDCSR, CMF, TGT]
test_ratios: [0.2, 0.5, 0.8]
seeds: [2020, 900, 1000, 10, 500]
