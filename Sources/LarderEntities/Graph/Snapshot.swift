/// An entity's value, with the snapshots of the values nested in it.
///
/// Swift frees a nested value by recursion, which overflows the stack on a long chain. Here each level has an owner of
/// its own, so the levels can be let go one at a time, from the outside in.
///
/// Unchecked: the variables only change in `deinit`, on snapshots that nothing else refers to.
final class Snapshot: @unchecked Sendable {
    /// Whether this stands in for an entity where a cycle leads back to it, with only its required children.
    let isCut: Bool
    private(set) var children: [Snapshot]
    private var content: AnyEntity?

    init(_ entity: AnyEntity, children: [Snapshot], isCut: Bool = false) {
        content = entity
        self.children = children
        self.isCut = isCut
    }

    /// `template` with the given children in place of its own copies of them.
    convenience init(filling template: AnyEntity, with children: [Snapshot], isCut: Bool = false) {
        var entity = template
        if !children.isEmpty {
            let byKey = children.byKey
            entity.replaceChildren { byKey[$0.key]?.entity ?? $0 }
        }
        self.init(entity, children: children, isCut: isCut)
    }

    deinit {
        guard !children.isEmpty else { return }
        content = nil
        var rest = exchange(&children, with: [])
        while var next = rest.popLast() {
            guard isKnownUniquelyReferenced(&next) else { continue }
            next.content = nil
            rest += exchange(&next.children, with: [])
        }
    }

    var entity: AnyEntity {
        guard let content else { preconditionFailure("A snapshot was read while it was being freed.") }
        return content
    }
}

extension [Snapshot] {
    var byKey: [EntityKey: Snapshot] {
        Dictionary(lazy.map { ($0.entity.key, $0) }) { first, _ in first }
    }
}
