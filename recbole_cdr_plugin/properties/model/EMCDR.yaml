model_family: staged
mapping_hidden_size: 0
