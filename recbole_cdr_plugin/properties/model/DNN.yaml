model_family: staged
base_model: DNN
