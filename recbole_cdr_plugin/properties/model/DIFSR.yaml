model_family: sequential

hidden_size: 128
inner_size: 256
n_layers: 2
n_heads: 4
hidden_dropout_prob: 0.5
attn_dropout_prob: 0.2

attribute_hidden_size: 32     # width of the position's and of each attribute's vectors
fusion_type: gate             # sum, concat or gate
attribute_attention: True     # False leaves only items and positions in the attention
attribute_loss_weight: 0.1    # of the predictors' loss; 0 removes them

temperature: 0.1              # divides a cosine score; ~ is the paper's plain inner product
lookahead_decay: 0.0          # weight of the item after next in a target, relative to the next
sampled_negatives: 512        # scored in a step besides the batch's own items; ~ is all
