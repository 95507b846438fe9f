/// Takes elements from a sequence only as fast as they are asked for, and hands them over on the main actor.
///
/// This is all of the Combine adapter that does not need Combine.
package final class DemandPump: Sendable {
    private struct State {
        var demand = 0
        var task: Task<Void, Never>?
        var isCancelled = false
    }

    private let state = Awaitable(State())

    package init() {}

    /// Starts to iterate. The pump lives until the sequence ends or it is cancelled.
    ///
    /// - Parameters:
    ///   - receive: Returns how many more elements are wanted.
    ///   - finish: Called with the failure, or with nil at the end. It is not called after ``cancel()``.
    package func start<Element, Failure>(
        _ sequence: StorageSequence<Element, Failure>, receive: @escaping @MainActor (Element) -> Int,
        finish: @escaping @MainActor (Failure?) -> Void
    ) {
        let advance = sequence.makeAsyncIterator().advance
        let task = Task { @MainActor [self] in
            var failure: Failure?
            do throws(Failure) {
                while await takeDemand(), let element = try await advance(), !isCancelled { request(receive(element)) }
            } catch {
                failure = error
            }
            if !isCancelled { finish(failure) }
        }
        state.change { $0.task = task }
        if isCancelled { task.cancel() }
    }

    /// Asks for `count` more elements. `Int.max` stands for any number.
    package func request(_ count: Int) {
        state.change { $0.demand += min(count, .max - $0.demand) }
    }

    package func cancel() {
        let task = state.change { state in
            state.isCancelled = true
            return state.task.take()
        }
        task?.cancel()
    }

    private var isCancelled: Bool { state.current.isCancelled }

    /// Waits until an element is wanted. Returns false once the task is cancelled.
    private func takeDemand() async -> Bool {
        guard !Task.isCancelled, (try? await state.wait { $0.demand > 0 }) != nil else { return false }
        state.change { $0.demand -= 1 }
        return true
    }
}
