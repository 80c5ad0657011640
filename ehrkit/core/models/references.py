"""What the models cite in a paper's Methods."""

LASSO = (
    "Tibshirani R. Regression shrinkage and selection via the lasso. J R Stat Soc Series B. "
    "1996;58(1):267-288."
)
RIDGE = (
    "Hoerl AE, Kennard RW. Ridge regression: biased estimation for nonorthogonal problems. "
    "Technometrics. 1970;12(1):55-67."
)
COX = "Cox DR. Regression models and life-tables. J R Stat Soc Series B. 1972;34(2):187-220."
COX_LASSO = (
    "Tibshirani R. The lasso method for variable selection in the Cox model. Stat Med. "
    "1997;16(4):385-395."
)
RIDGE_COX = (
    "Verweij PJM, van Houwelingen HC. Penalized likelihood in Cox regression. Stat Med. "
    "1994;13(23-24):2427-2436."
)
CAUSE_SPECIFIC = (
    "Prentice RL, Kalbfleisch JD, Peterson AV, Flournoy N, Farewell VT, Breslow NE. The analysis "
    "of failure times in the presence of competing risks. Biometrics. 1978;34(4):541-554."
)
PIECEWISE_HAZARD = (
    "Kvamme H, Borgan Ø. Continuous and discrete-time survival prediction with neural networks. "
    "Lifetime Data Anal. 2021;27(4):710-736."
)
SVM = "Cortes C, Vapnik V. Support-vector networks. Mach Learn. 1995;20(3):273-297."
SVR = (
    "Smola AJ, Schölkopf B. A tutorial on support vector regression. Stat Comput. "
    "2004;14(3):199-222."
)
FOREST = "Breiman L. Random forests. Mach Learn. 2001;45(1):5-32."
AUTOENCODER = (
    "Kingma DP, Welling M. Auto-encoding variational Bayes. International Conference on Learning "
    "Representations. 2014."
)
LIGHTGBM = (
    "Ke G, Meng Q, Finley T, et al. LightGBM: a highly efficient gradient boosting decision tree. "
    "Adv Neural Inf Process Syst. 2017;30:3146-3154."
)
STACKING = "Wolpert DH. Stacked generalization. Neural Netw. 1992;5(2):241-259."
ADAM = (
    "Kingma DP, Ba J. Adam: a method for stochastic optimization. International Conference on "
    "Learning Representations. 2015."
)
SCIKIT_LEARN = (
    "Pedregosa F, Varoquaux G, Gramfort A, et al. Scikit-learn: machine learning in Python. J "
    "Mach Learn Res. 2011;12:2825-2830."
)
HCET = (
    "Meng Y, Speier W, Ong M, Arnold CW. HCET: hierarchical clinical embedding with topic "
    "modeling on electronic health records for predicting future depression. IEEE J Biomed Health "
    "Inform. 2021;25(4):1265-1272."
)
HAN = (
    "Si Y, Roberts K. Patient representation transfer learning from clinical notes based on "
    "hierarchical attention network. AMIA Jt Summits Transl Sci Proc. 2020;2020:597-606."
)
