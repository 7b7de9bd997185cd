# The PTUPCDR paper's warm-start experiment, for `cdr benchmark`: test users get the earlier half of
# their target ratings, and are tested on the later half.
tasks:
  - {name: Task 1, config_files: task1.yaml}
  - {name: Task 2, config_files: task2.yaml}
  - {name: Task 3, config_files: task3.yaml}
models: [PTUPCDR, EMCDR, CMF, TGT]
test_ratios: [0.2]
seeds: [2020, 900, 1000, 10, 500]
warm_start: True
