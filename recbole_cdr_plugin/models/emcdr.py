from recbole_cdr_plugin.models.bridged import BridgedModel
from recbole_cdr_plugin.networks.bridge import Bridge, BridgeShape, MappingBridge


class EMCDR(BridgedModel):
    """One map for all users, from source to target vectors (Man et al., IJCAI 2017)."""

    def make_bridge(self, shape: BridgeShape) -> Bridge:
        return MappingBridge(shape, self.config["mapping_hidden_size"])
