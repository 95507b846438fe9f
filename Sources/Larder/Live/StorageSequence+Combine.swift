#if canImport(Combine)
import Combine

extension StorageSequence {
    /// This sequence as a Combine publisher.
    ///
    ///     let cancellable = enabled.values.publisher.sink { toggle.isOn = $0 }
    ///
    /// Each subscriber gets an iteration of its own, on the main actor and only as fast as it demands. An error ends it.
    public var publisher: AnyPublisher<Element, Failure> { SequencePublisher(sequence: self).eraseToAnyPublisher() }
}

private struct SequencePublisher<Output: Sendable, Failure: Error>: Publisher {
    let sequence: StorageSequence<Output, Failure>

    func receive<Downstream: Subscriber>(subscriber: Downstream)
    where Downstream.Input == Output, Downstream.Failure == Failure {
        let pump = DemandPump()
        subscriber.receive(subscription: PumpSubscription(pump: pump))
        let downstream = SubscriberBox(subscriber: AnySubscriber(subscriber))
        pump.start(sequence) { element in
            downstream.subscriber.receive(element).max ?? .max
        } finish: { failure in
            downstream.subscriber.receive(completion: failure.map { .failure($0) } ?? .finished)
        }
    }
}

/// Unchecked: once it has its subscription, the subscriber is only called on the main actor.
private struct SubscriberBox<Input, Failure: Error>: @unchecked Sendable {
    let subscriber: AnySubscriber<Input, Failure>
}

private struct PumpSubscription: Subscription {
    let combineIdentifier = CombineIdentifier()
    let pump: DemandPump

    func request(_ demand: Subscribers.Demand) { pump.request(demand.max ?? .max) }

    func cancel() { pump.cancel() }
}
#endif
