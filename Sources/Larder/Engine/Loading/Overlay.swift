/// Reads through a front that may hold the only copy of a value, so that its failures are the caller's.
final class Overlay: ReadThrough {
    let front: AnyLayer
    let frontInfo: LayerInfo
    let instantFront: (any InstantLayer)?
    let loads: SharedLoads

    private let fills: Bool
    private let keepsInOutages: Bool
    private let bypassesOutages: Bool

    init(
        _ front: AnyLayer, loads: SharedLoads = SharedLoads(), fills: Bool = true,
        bypassesOutages: Bool = false
    ) {
        (self.front, frontInfo, instantFront) = (front, front.info, front.instant)
        // With an origin in the front, an outage may be that origin's, whose value would come before this source's.
        keepsInOutages = !frontInfo.reachesOrigin && frontInfo.subtree.contains(where: \.traits.survivesOutages)
        self.loads = loads
        self.fills = fills
        self.bypassesOutages = bypassesOutages
    }

    /// A front with an origin of its own is asked even by a refresh, and passes its own copies.
    func looksFor(_: AnyKey, _ request: Request) -> Bool {
        request.depth < .origin || !fills || frontInfo.reachesOrigin
    }

    func look(failingWith error: any Error, afterFill: Bool) -> Look {
        guard error.isTierAway else { return .failed(error) }
        // The claim may have got through and seen an entry, which a fill would then replace.
        if keepsInOutages { return afterFill ? .bypassed : .found(nil) }
        return bypassesOutages ? .bypassed : .failed(error)
    }

    func willKeep(_ loaded: Batch<Miss>, _: inout Request) -> Keeping { (fills ? loaded : Batch(), nil) }

    func didKeep(_ loaded: Batch<Miss>, _: Keeping, _: Request) {
        for miss in loaded { miss.entry?.notes.wasLoaded = true }
    }
}
