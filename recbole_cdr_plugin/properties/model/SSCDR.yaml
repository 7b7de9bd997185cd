model_family: staged
mapping_hidden_size: 20
neighbour_weight: 0.5
triplet_weight: 0.5
