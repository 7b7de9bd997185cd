model_family: staged
bridge_loss: task
meta_hidden_size: 50
history_encoder: attention
difsr_encoder:
  n_layers: 1
  n_heads: 1
  inner_size: 32
  attribute_hidden_size: 8
  fusion_type: sum
  hidden_dropout_prob: 0.2
  attn_dropout_prob: 0.0
