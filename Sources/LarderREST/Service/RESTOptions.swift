/// How requests are made, for a whole service or for one storage, source or request.
///
///     let api = RESTService(baseURL: url, options: RESTOptions(headers: ["X-Client": "shop"], timeout: .seconds(10)))
///     let report = api.source(Report.self, at: "report", options: RESTOptions(timeout: .seconds(300)))
///
/// What is nil is taken from the service, or else has its default. Headers are added to the service's, and
/// transformers run after the service's.
public struct RESTOptions: Sendable {
    /// Changes a request just before it is sent, once for each attempt.
    public typealias RequestTransformer = @Sendable (inout RESTRequest) async throws -> Void
    /// Changes a reply of any status, before anything else looks at it.
    public typealias ResponseTransformer = @Sendable (inout RESTResponse) async throws -> Void

    /// Fields to send with each request.
    public var headers: RESTHeaders
    /// How long one attempt may take in real time, with its redirects and its whole body. The default is 60 seconds.
    public var timeout: Duration?
    /// The most bytes that a payload or an inflated reply may have. The default is 512 MiB.
    public var bodyLimit: Int?
    /// What to do when the server asks for another try.
    public var retry: RESTRetry?
    /// How values are spelled in JSON.
    public var format: RESTFormat?
    /// How a tier in front treats replies where HTTP leaves a choice. The default is ``RESTCaching/standard``.
    public var caching: RESTCaching?
    /// Run on each request, in order.
    public var requestTransformers: [RequestTransformer]
    /// Run on each reply, in order.
    public var responseTransformers: [ResponseTransformer]

    /// Creates options.
    public init(
        headers: RESTHeaders = [:], timeout: Duration? = nil, bodyLimit: Int? = nil, retry: RESTRetry? = nil,
        format: RESTFormat? = nil, requestTransformers: [RequestTransformer] = [],
        responseTransformers: [ResponseTransformer] = []
    ) {
        self.headers = headers
        self.timeout = timeout
        self.bodyLimit = bodyLimit
        self.retry = retry
        self.format = format
        self.requestTransformers = requestTransformers
        self.responseTransformers = responseTransformers
    }

    /// Creates options that also choose how replies are cached.
    public init(
        headers: RESTHeaders = [:], timeout: Duration? = nil, bodyLimit: Int? = nil, retry: RESTRetry? = nil,
        format: RESTFormat? = nil, caching: RESTCaching?, requestTransformers: [RequestTransformer] = [],
        responseTransformers: [ResponseTransformer] = []
    ) {
        self.init(
            headers: headers, timeout: timeout, bodyLimit: bodyLimit, retry: retry, format: format,
            requestTransformers: requestTransformers, responseTransformers: responseTransformers)
        self.caching = caching
    }
}

/// How a 429 or a 503 with `Retry-After` is honoured. Any other failure is thrown at once.
public struct RESTRetry: Hashable, Sendable {
    /// How many times a request is made at most, the first included.
    public var attempts: Int
    /// The longest wait. When the server asks for more, the next try comes after this long.
    public var maximumWait: Duration
    /// Whether POST and PATCH are sent again too, although that may repeat their effect.
    public var includesPostAndPatch: Bool

    /// Creates a policy. The default is three attempts, at most 30 seconds apart.
    public init(attempts: Int = 3, maximumWait: Duration = .seconds(30), includesPostAndPatch: Bool = false) {
        self.attempts = attempts
        self.maximumWait = maximumWait
        self.includesPostAndPatch = includesPostAndPatch
    }

    /// No request is sent again.
    public static let never: RESTRetry = RESTRetry(attempts: 1)
}
