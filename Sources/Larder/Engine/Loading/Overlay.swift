/// Reads through a front that may hold the only copy of a value, so that its failures are the caller's.
final class Overlay: ReadThrough {
    let front: AnyLayer
    let loads: SharedLoads<AnyKey, AnyEntry?>

    private let fills: Bool
    private let bypassesOutages: Bool

    init(
        _ front: AnyLayer, loads: SharedLoads<AnyKey, AnyEntry?> = SharedLoads(), fills: Bool = true,
        bypassesOutages: Bool = false
    ) {
        self.front = front
        self.loads = loads
        self.fills = fills
        self.bypassesOutages = bypassesOutages
    }

    func look(at keys: Batch<AnyKey>, _ request: Request) async -> Batch<Look> {
        // A front with an origin of its own is asked all the same, and passes its own copies.
        if request.depth == .origin, fills, !front.info.reachesOrigin { return keys.map { _ in .skipped } }
        return await front.read(keys, request).map { reading in
            switch reading {
            case .success(let entry):
                return .found(entry)
            case .failure(let error):
                guard bypassesOutages, StorageError.Code.unavailable ~= error else { return .failed(error) }
                front.info.report(error)
                return .bypassed
            }
        }
    }

    func keep(_ loaded: inout Batch<Fill>, _ request: Request) async {
        if fills { await loaded.land(in: front, request) }
        for index in loaded.indices { loaded[index].entry?.wasLoaded = true }
    }
}
