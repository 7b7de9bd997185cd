# Data and training of the models that learn from packed sequences. See docs/difsr.md.
data_path: atomic_data
item_attributes: ~            # fields of the .item file; ~ is all but titles, [] is none
MAX_ITEM_LIST_LENGTH: 50

epochs: 20                    # also the length of the learning rate's schedule
train_batch_size: 512         # predicted items, not users
learner: adamw                # or adam
learning_rate: 0.002          # the peak
warmup_ratio: 0.1             # share of the schedule in which the rate rises
weight_decay: 0.1
clip_grad_norm: {max_norm: 5.0}
train_neg_sample_args: ~
enable_amp: True              # bfloat16, only on hardware that has it
tensorboard_dir: ~            # ~ is RecBole's ./log_tensorboard, False is none

eval_step: 4
eval_batch_size: 256          # histories
metrics: [Recall, NDCG]
topk: [10, 20]
valid_metric: NDCG@20
