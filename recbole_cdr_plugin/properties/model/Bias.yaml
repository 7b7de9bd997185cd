model_family: staged
