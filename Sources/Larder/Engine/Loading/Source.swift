@usableFromInline typealias BoxedLoad = nonisolated(nonsending) @Sendable () async throws -> AnyValue

/// Where a ``ReadThrough`` gets what its front lacks.
enum Source: Sendable {
    case layer(AnyLayer)
    case loader(BoxedLoad)
    case batchLoader(@Sendable (Batch<AnyKey>) async -> Readings)

    /// Whether asking for many keys at once saves anything. If not, no key should have to wait for another.
    var readsBatches: Bool {
        if case .layer(let layer) = self { layer.info.tiers.contains(where: \.readsBatches) } else { true }
    }

    var pace: Pace { if case .layer(let layer) = self { layer.info.pace } else { .waiting } }

    @inline(__always)
    nonisolated(nonsending) func read(_ keys: Batch<AnyKey>, _ request: Request) async -> Readings {
        switch self {
        case .layer(let layer): return await layer.read(keys, request)
        case .batchLoader(let load): return await load(keys)
        case .loader(let load):
            do { return Batch(.success(Entry(try await load(), notes: EntryNotes()))) } catch {
                return Batch(.failure(error))
            }
        }
    }

    /// Asks whether the miss's copy is still good, and gives it with its new deadlines if so.
    func revalidate(_ miss: Miss, _ request: Request) async throws -> AnyEntry? {
        var (request, copy) = (request, miss.copy)
        request.knownOrigin = copy?.metadata.origin ?? [:]
        do {
            return try await read(Batch(miss.key), request)[0].get()
        } catch let answer as NotModified {
            copy?.metadata.freshUntil = answer.metadata.freshUntil
            copy?.metadata.expiresAt = answer.metadata.expiresAt
            copy?.metadata.origin.merge(answer.metadata.origin) { $1 }
            copy?.isFromOrigin = answer.isFromOrigin
            return copy
        }
    }
}
