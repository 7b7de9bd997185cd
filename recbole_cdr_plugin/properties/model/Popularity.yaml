model_family: staged
objective: ranking
