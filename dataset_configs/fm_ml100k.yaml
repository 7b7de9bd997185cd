# The usual MovieLens experiment, on RecBole's own FM: is a rating above 3?
model: FM
dataset: ml-100k
threshold: {rating: 4}
load_col:
  inter: [user_id, item_id, rating]
  user: [user_id, age, gender, occupation]
  item: [item_id, release_year, class]
eval_args:
  split: {RS: [0.8, 0.1, 0.1]}
  group_by: ~
  order: RO
  mode: labeled
embedding_size: 16
learning_rate: 0.002
epochs: 50
stopping_step: 3
metrics: [AUC, LogLoss]
valid_metric: AUC
