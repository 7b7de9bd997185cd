model_family: staged
objective: ranking
ranking: {als_sweeps: 1}
