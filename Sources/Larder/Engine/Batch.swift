/// An array that keeps its first element in line, so that a single key travels the batch path without an allocation.
package struct Batch<Element>: RandomAccessCollection, MutableCollection {
    private var head: Element?
    private var tail: [Element] = []

    package init() {}

    package init(_ element: Element) { append(element) }

    package init(of elements: some Sequence<Element>) {
        for element in elements { append(element) }
    }

    package var startIndex: Int { 0 }
    package private(set) var endIndex = 0

    package subscript(index: Int) -> Element {
        get { if index == 0, let head { head } else { tail[index - 1] } }
        set { if index == 0 { head = .some(newValue) } else { tail[index - 1] = newValue } }
    }

    package mutating func append(_ element: Element) {
        if endIndex == 0 { head = .some(element) } else { tail.append(element) }
        endIndex += 1
    }

    package func map<Other>(_ transform: (Element) throws -> Other) rethrows -> Batch<Other> {
        guard let head else { return Batch<Other>() }
        var mapped = Batch<Other>(try transform(head))
        if endIndex > 1 { (mapped.tail, mapped.endIndex) = (try tail.map(transform), endIndex) }
        return mapped
    }

    /// The positions of the elements that `isIncluded`.
    package func positions(where isIncluded: (Element) -> Bool) -> Batch<Int> {
        var positions = Batch<Int>()
        for position in 0..<endIndex where isIncluded(self[position]) { positions.append(position) }
        return positions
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
