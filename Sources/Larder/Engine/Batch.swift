/// An array that keeps its first element in line, so that a single key travels the batch path without an allocation.
package struct Batch<Element>: RandomAccessCollection, MutableCollection {
    private var head: Element?
    /// Nil rather than empty, since even an empty array is retained and released with every copy.
    private var tail: [Element]?

    package struct Iterator: IteratorProtocol {
        fileprivate var head: Element?
        fileprivate var tail: IndexingIterator<[Element]>?

        @inline(__always)
        package mutating func next() -> Element? { head.take() ?? tail?.next() }
    }

    package init() {}

    package init(_ element: consuming Element) { head = .some(element) }

    package init(of elements: some Sequence<Element>) {
        for element in elements { append(element) }
    }

    package var count: Int { head == nil ? 0 : 1 + (tail?.count ?? 0) }
    package var isEmpty: Bool { head == nil }
    package var startIndex: Int { 0 }
    package var endIndex: Int { count }

    package subscript(index: Int) -> Element {
        get { if index == 0, let head { head } else { (tail ?? [])[index - 1] } }
        set { if index == 0 { head = .some(newValue) } else { tail?[index - 1] = newValue } }
    }

    @inline(__always)
    package func makeIterator() -> Iterator { Iterator(head: head, tail: tail?.makeIterator()) }

    package mutating func append(_ element: Element) {
        if head == nil { head = .some(element) } else if tail?.append(element) == nil { tail = [element] }
    }

    // These borrow the elements, where an iterator would retain each.

    @inline(__always)
    package func map<Other>(_ transform: (Element) throws -> Other) rethrows -> Batch<Other> {
        guard let head else { return Batch<Other>() }
        var mapped = Batch<Other>(try transform(head))
        if let tail { mapped.tail = try tail.map(transform) }
        return mapped
    }

    @inline(__always)
    package func contains(where isSought: (Element) -> Bool) -> Bool {
        head.map(isSought) == true || tail?.contains(where: isSought) == true
    }

    @inline(__always)
    package func only(where isIncluded: (Element) -> Bool) -> Batch {
        guard tail != nil else { return head.map(isIncluded) == true ? self : Batch() }
        return Batch(of: filter(isIncluded))
    }

    /// The positions of the elements that `isIncluded`.
    @inline(__always)
    package func positions(where isIncluded: (Element) -> Bool) -> Batch<Int> {
        var positions = head.map(isIncluded) == true ? Batch<Int>(0) : Batch<Int>()
        guard let tail else { return positions }
        for position in tail.indices where isIncluded(tail[position]) { positions.append(position + 1) }
        return positions
    }

    /// Pairs each element with the one at its position in `others`, which must be as long.
    @inline(__always)
    package func forEach<Other>(with others: Batch<Other>, _ body: (Element, Other) -> Void) {
        if let head, let other = others.head { body(head, other) }
        guard let tail, let others = others.tail else { return }
        for position in tail.indices { body(tail[position], others[position]) }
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
