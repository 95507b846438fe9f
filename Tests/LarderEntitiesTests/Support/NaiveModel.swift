import LarderEntities

/// With ``Owner``, it makes graphs that have every kind of link, and cycles through required fields.
struct Item: Aggregate, PersistentEntity {
    enum Pick: EntityContainer, Codable {
        case item(Item)
        case owner(Owner)

        static var nestedEntities: [NestedEntity<Self>] {
            [
                .init(case: Pick.item) { if case .item(let item) = $0 { item } else { nil } },
                .init(case: Pick.owner) { if case .owner(let owner) = $0 { owner } else { nil } },
            ]
        }
    }

    static let storedName = "item"
    static var nestedEntities: [NestedEntity<Self>] {
        [.init(\.owner), .init(\.list), .init(\.table), .init(\.fan), .init(inside: \.picks)]
    }

    let id: Int
    var label: Int
    var owner: Owner
    var list: [Item] = []
    var table: [String: Item] = [:]
    var fan: Owner?
    var picks: [Pick] = []
}

struct Owner: Aggregate, PersistentEntity {
    static let storedName = "owner"
    static var nestedEntities: [NestedEntity<Self>] { [.init(\.list)] }

    let id: Int
    var label: Int
    var list: [Item] = []
}

/// The documented rules, over a table of rows, with no regard for speed.
struct NaiveModel {
    enum Ref: Hashable {
        case item(Int)
        case owner(Int)

        static let items = (0..<6).map(item)
        static let owners = (0..<3).map(owner)

        var isItem: Bool { if case .item = self { true } else { false } }
    }

    struct Edge: Equatable {
        enum Field: Equatable {
            case owner, list
            case table(String)
            case fan, pick
        }

        let field: Field
        let target: Ref
    }

    struct Row: Equatable {
        var label: Int
        var edges: [Edge]

        var required: [Edge] { edges.filter { $0.field == .owner } }
    }

    var rows: [Ref: Row] = [:]
    /// Of the last write or removal.
    private var stamps: [Ref: Int] = [:]

    /// Returns how many rows were discarded.
    mutating func store(_ incoming: [Ref: Row], stamp: Int) -> Int {
        var accepted = incoming.filter { stamp >= stamps[$0.key] ?? .min }
        accepted = accepted.filter { $0.value.required.allSatisfy { accepted[$0.target] ?? rows[$0.target] != nil } }
        for (ref, row) in accepted { (rows[ref], stamps[ref]) = (row, stamp) }
        dropDanglingEdges()
        return incoming.count - accepted.count
    }

    mutating func remove(_ ref: Ref, stamp: Int) -> Int {
        guard stamp >= stamps[ref] ?? .min else { return 1 }
        (rows[ref], stamps[ref]) = (nil, stamp)
        rows = rows.filter { $0.value.required.allSatisfy { $0.target != ref } }
        dropDanglingEdges()
        return 0
    }

    /// Whether `ref` holds nothing that it can do without.
    func isBare(_ ref: Ref) -> Bool { rows[ref]?.edges == rows[ref]?.required }

    /// What can be reached from `ref` in one step or more.
    func descendants(of ref: Ref) -> Set<Ref> {
        var found: Set<Ref> = []
        for _ in rows { found = Set(found.union([ref]).flatMap { rows[$0]?.edges.map(\.target) ?? [] }) }
        return found
    }

    /// Whether `value` is right. Only a copy of an entity in a cycle may be cut, and never the first.
    func matches(_ value: any Flattening, seen: inout Set<Ref>, isInCut: Bool = false) -> Bool {
        guard let row = rows[value.ref], row.label == value.label else { return false }
        let edges = value.children.map { Edge(field: $0.field, target: $0.value.ref) }
        let isRepeat = isInCut || !seen.insert(value.ref).inserted
        let isCut = isRepeat && edges == row.required && (isInCut || descendants(of: value.ref).contains(value.ref))
        return (edges == row.edges || isCut)
            && value.children.allSatisfy { matches($0.value, seen: &seen, isInCut: isCut) }
    }

    private mutating func dropDanglingEdges() {
        rows = rows.mapValues { Row(label: $0.label, edges: $0.edges.filter { rows[$0.target] != nil }) }
    }
}

protocol Flattening: Sendable {
    var ref: NaiveModel.Ref { get }
    var label: Int { get }
    var children: [(field: NaiveModel.Edge.Field, value: any Flattening)] { get }
}

extension Item: Flattening {
    var ref: NaiveModel.Ref { .item(id) }

    var children: [(field: NaiveModel.Edge.Field, value: any Flattening)] {
        var children: [(field: NaiveModel.Edge.Field, value: any Flattening)] = [(.owner, owner)]
        for item in list { children.append((.list, item)) }
        for (key, item) in table { children.append((.table(key), item)) }
        if let fan { children.append((.fan, fan)) }
        for pick in picks {
            switch pick {
            case .item(let item): children.append((.pick, item))
            case .owner(let owner): children.append((.pick, owner))
            }
        }
        return children
    }
}

extension Owner: Flattening {
    var ref: NaiveModel.Ref { .owner(id) }
    var children: [(field: NaiveModel.Edge.Field, value: any Flattening)] { list.map { (.list, $0) } }
}

extension NaiveModel {
    /// A full table of random rows.
    init(randomUsing random: inout some RandomNumberGenerator) {
        for ref in Ref.items + Ref.owners {
            let optional: [(Edge.Field, [Ref])] =
                ref.isItem
                ? [
                    (.list, Ref.items), (.list, Ref.items), (.table("k"), Ref.items), (.fan, Ref.owners),
                    (.pick, Ref.items + Ref.owners),
                ]
                : [(.list, Ref.items), (.list, Ref.items)]
            let fields = (ref.isItem ? [(.owner, Ref.owners)] : []) + optional.filter { _ in random.next() % 4 == 0 }
            let edges = fields.map { Edge(field: $0, target: $1[.random(in: $1.indices, using: &random)]) }
            rows[ref] = Row(label: .random(in: 0..<1_000, using: &random), edges: edges)
        }
    }

    /// The nested value of an item, cut where it leads back to `path`.
    func item(_ id: Int, path: Set<Ref> = []) -> Item {
        let row = rows[.item(id), default: Row(label: 0, edges: [])]
        let isCut = path.contains(.item(id))
        let path = isCut ? Set(rows.keys) : path.union([.item(id)])
        var value = Item(id: id, label: row.label, owner: Owner(id: 0, label: 0))
        for edge in isCut ? row.required : row.edges {
            switch (edge.field, edge.target) {
            case (.owner, .owner(let id)): value.owner = owner(id, path: path)
            case (.fan, .owner(let id)): value.fan = owner(id, path: path)
            case (_, .owner(let id)): value.picks.append(.owner(owner(id, path: path)))
            case (.list, .item(let id)): value.list.append(item(id, path: path))
            case (.table(let key), .item(let id)): value.table[key] = item(id, path: path)
            case (_, .item(let id)): value.picks.append(.item(item(id, path: path)))
            }
        }
        return value
    }

    private func owner(_ id: Int, path: Set<Ref>) -> Owner {
        let row = rows[.owner(id), default: Row(label: 0, edges: [])]
        var value = Owner(id: id, label: row.label)
        for case .item(let item) in row.edges.map(\.target) where !path.contains(.owner(id)) {
            value.list.append(self.item(item, path: path.union([.owner(id)])))
        }
        return value
    }
}
