# Defaults of every model that the staged trainer fits. docs/settings.md explains them.
# The sections `ranking` and `paper` apply under that objective and that recipe.
recipe: tuned
objective: rating
base_model: MF

data_path: atomic_data
source_domain: ~
target_domain: ~
downloads: ~
item_attributes: ~
user_attributes: ~

test_ratio: 0.2
test_users: ~
valid_ratio: 0.15
split_seed: 2020
user_matching: ~
same_items: ~
hide_shared_items: True
shuffle_histories: False
warm_start: False

embedding_size: 10
reg_weight: ~
als_sweeps: 10

bridge_loss: mapping
history_length: 20
history_above: ~
epochs: 100
stopping_step: 2
learning_rate: 0.003
train_batch_size: 256
meta_batch_size: 128
mapping_batch_size: 64
user_batch_size: 256

metrics: [MAE, RMSE]
valid_metric: RMSE
eval_args: {mode: labeled}
eval_batch_size: 262144
train_neg_sample_args: ~
normalize_all: ~
tensorboard_dir: ~

ranking:
  embedding_size: 64
  als_sweeps: 5
  metrics: [Recall, NDCG, MRR, Hit, Precision]
  valid_metric: NDCG@10
  eval_args: {mode: full}
  eval_batch_size: 16777216

paper:
  valid_ratio: 0
  hide_shared_items: False
  history_above: 3
  epochs: 10
  learning_rate: 0.01
