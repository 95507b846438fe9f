/// An array that keeps a lone element in line, so that a single key travels the batch path without an allocation.
package enum Batch<Element>: RandomAccessCollection, MutableCollection {
    case empty
    case one(Element)
    /// At least two.
    case many([Element])

    package init() { self = .empty }

    package init(_ element: consuming Element) { self = .one(element) }

    package init(of elements: some Sequence<Element>) {
        self = .empty
        for element in elements { append(element) }
    }

    @inline(__always)
    package var count: Int {
        switch self {
        case .empty: 0
        case .one: 1
        case .many(let all): all.count
        }
    }

    package var isEmpty: Bool { if case .empty = self { true } else { false } }
    package var startIndex: Int { 0 }
    package var endIndex: Int { count }

    package subscript(index: Int) -> Element {
        get {
            switch self {
            case .one(let element) where index == 0: element
            case .many(let all): all[index]
            default: preconditionFailure("Index out of range")
            }
        }
        set { if count == 1, index == 0 { self = .one(newValue) } else { changeArray { $0[index] = newValue } } }
    }

    @inline(__always)
    package mutating func append(_ element: Element) {
        if isEmpty { self = .one(element) } else { changeArray { $0.append(element) } }
    }

    /// The array is taken out, so that it is changed in place.
    private mutating func changeArray(_ change: (inout [Element]) -> Void) {
        var all: [Element]
        if case .many(let elements) = self { all = elements } else { all = Array(self) }
        self = .empty
        change(&all)
        self = .many(all)
    }

    // These borrow the elements, where an iterator would retain each.

    @inline(__always)
    package func map<Other>(_ transform: (Element) throws -> Other) rethrows -> Batch<Other> {
        switch self {
        case .empty: .empty
        case .one(let element): .one(try transform(element))
        case .many(let all): .many(try all.map(transform))
        }
    }

    @inline(__always)
    package func visit(_ body: (Element) -> Void) {
        switch self {
        case .empty: break
        case .one(let element): body(element)
        case .many(let all): for element in all { body(element) }
        }
    }

    @inline(__always)
    package func contains(where isSought: (Element) -> Bool) -> Bool {
        switch self {
        case .empty: false
        case .one(let element): isSought(element)
        case .many(let all): all.contains(where: isSought)
        }
    }

    @inline(__always)
    package func only(where isIncluded: (Element) -> Bool) -> Batch {
        guard case .one(let element) = self else { return Batch(of: filter(isIncluded)) }
        return isIncluded(element) ? self : .empty
    }

    /// The positions of the elements that `isIncluded`.
    package func positions(where isIncluded: (Element) -> Bool) -> Batch<Int> {
        var positions = Batch<Int>()
        for position in indices where isIncluded(self[position]) { positions.append(position) }
        return positions
    }

    /// Pairs each element with the one at its position in `others`, which must be as long.
    @inline(__always)
    package func map<Other, Mapped>(with others: Batch<Other>, _ transform: (Element, Other) -> Mapped) -> Batch<Mapped>
    {
        if case .one(let element) = self, case .one(let other) = others { return .one(transform(element, other)) }
        return isEmpty ? .empty : .many(zip(self, others).map(transform))
    }

    @inline(__always)
    package func visit<Other>(with others: Batch<Other>, _ body: (Element, Other) -> Void) {
        if case .one(let element) = self, case .one(let other) = others { return body(element, other) }
        for position in indices { body(self[position], others[position]) }
    }

    /// The elements at `positions`, which must rise. Assigning takes one for each.
    package subscript(positions: Batch<Int>) -> Batch {
        get { positions.endIndex == endIndex ? self : positions.map { self[$0] } }
        set {
            guard positions.endIndex < endIndex else {
                self = newValue
                return
            }
            for index in positions.indices { self[positions[index]] = newValue[index] }
        }
    }
}

extension Batch: Sendable where Element: Sendable {}

extension Batch where Element: Sendable {
    /// Runs `work` for each element, 64 at a time.
    ///
    /// - Parameter stopsAtFailure: Whether a failure cancels the rest, which then count as having failed with it.
    package func each<Success: Sendable>(
        stopsAtFailure: Bool, _ work: @escaping @Sendable (Element) async throws -> Success
    ) async -> Batch<Result<Success, any Error>> {
        guard count > 1 else { return isEmpty ? .init() : .init(await .of { try await work(self[0]) }) }
        return await withTaskGroup(of: (Int, Result<Success, any Error>).self) { group in
            var results = map { _ in Result<Success, any Error>?.none }
            var failure: any Error = CancellationError()
            var unstarted = indices[...]
            func startNext() {
                guard let index = unstarted.popFirst() else { return }
                _ = group.addTaskUnlessCancelled { (index, await .of { try await work(self[index]) }) }
            }
            for _ in 0..<64 { startNext() }
            while let (index, result) = await group.next() {
                results[index] = result
                if stopsAtFailure, case .failure(let error) = result {
                    failure = error
                    group.cancelAll()
                    break
                }
                startNext()
            }
            return results.map { $0 ?? .failure(failure) }
        }
    }
}
